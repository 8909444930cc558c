"""The MongoDB catalogue."""

import warnings

# pymongo imports a key type that cryptography has deprecated, which no user can act on.
warnings.filterwarnings("ignore", "DSA is deprecated", module="pymongo")
