"""The program of a matrix product. diagnose/fused/ recovers it, and explains the head and attention."""
