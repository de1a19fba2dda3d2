"""KEDA 2.20: a ScaledObject, the operator that takes it to and from zero, and the HPA that does the rest."""
