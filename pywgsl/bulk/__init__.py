"""Work on whole device arrays: making, filling, copying, cutting and mapping them."""
