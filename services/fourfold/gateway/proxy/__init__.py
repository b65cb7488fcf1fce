"""The drop-in Messages endpoint."""
