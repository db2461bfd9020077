"""Will a job shop's optimal schedule use its machines well, and about how long will it be?"""

from fabdispatch.lazy import on_first_use

# Predicting waits for neither scikit-learn nor OR-Tools.
__all__, __getattr__, __dir__ = on_first_use(
    __name__,
    {
        "FEATURE_NAMES": "features",
        "MakespanRegressor": "estimators",
        "PaperFeatures": "estimators",
        "c_prime": "features",
        "class_accuracy": "estimators",
        "compute_features": "prediction",
        "label": "labelling",
        "predict": "prediction",
        "rank": "ranking",
        "read_labels": "labels",
        "reproduce": "reproduction",
        "train": "training",
    },
)
