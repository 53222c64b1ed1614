"""The Cox model, and the stored proportional hazards that landmark models share with it."""
