"""The one place where adapters are made, and handed to the pieces that use them."""
