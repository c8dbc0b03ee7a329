"""The infant study of Hammal et al.: head and face dynamics and affect."""
