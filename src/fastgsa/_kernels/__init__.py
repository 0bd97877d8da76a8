"""Hot loops: arrays in, arrays out, with the back end chosen by the array's device.

`<name>.py` states a kernel's signature, and `cpu/<name>.py` and `gpu/<name>.py` implement it.
"""
