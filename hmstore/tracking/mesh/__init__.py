"""The default tracker: optical flow, held in place by a face mesh."""
