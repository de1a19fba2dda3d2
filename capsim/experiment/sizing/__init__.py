"""How many pods a constant load needs. See docs/method/forecasting.md."""
