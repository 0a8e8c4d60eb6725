"""Reading only the DC terms of a JPEG scan, which give the picture at an eighth of its size.

The bytes are untrusted and kernels check no bounds, so each function says what bounds its indices.
"""
