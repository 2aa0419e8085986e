"""What a run stores: its settings, its results, and the folder that holds them."""
