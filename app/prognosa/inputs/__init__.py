"""What a model asks about a patient, and her answers as arrays."""
