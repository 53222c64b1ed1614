"""What every kind of model shares: the bundle, its card, terms and cautions."""
