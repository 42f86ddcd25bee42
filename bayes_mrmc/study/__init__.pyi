from .read import StudySource as StudySource
from .read import read_study as read_study
from .study import Study as Study
