"""The contracts that every analysis is written against."""
