"""PREDICT: survival after breast cancer surgery, by cause of death and with each treatment."""
