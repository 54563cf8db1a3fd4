"""Satellite products: which files they have, and what the numbers in those files mean.

To read another sensor's products, write a `ProductReader` in a new file here, and list it in
`readers.py`.
"""
