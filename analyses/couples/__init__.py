"""The couples study of Xiao et al.: motion types and behaviour codes."""
