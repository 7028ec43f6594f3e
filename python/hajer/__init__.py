"""Declare an agent's workflows, components and tools, and grade its evals on their traces."""
