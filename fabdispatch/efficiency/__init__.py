"""Will a job shop's optimal schedule use its machines well, and about how long will it be?"""

import lazy_loader

# Predicting waits for neither scikit-learn nor OR-Tools.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
