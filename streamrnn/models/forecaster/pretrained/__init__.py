"""The pretrained network, and the features that it was trained on.

`train/` records its examples with these same kernels. Every number in this folder is therefore part of the
weights' meaning, and is fixed by their digest: to change one is to need new weights, beside the old.
"""
