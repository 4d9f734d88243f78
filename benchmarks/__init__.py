"""Run from the checkout: python -m benchmarks --help"""
