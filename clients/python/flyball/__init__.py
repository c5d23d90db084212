"""A client for the Flyball daemon: arrays and data frames in, arrays out. The daemon does all the numerics.

>>> client = flyball.Client()
>>> model = client.identify("heater.csv", inputs=["power"], outputs=["temperature"])
>>> client.lqr(model).certificate.certified
True
"""

from .client import Client
from .errors import FlyballError, JobFailed, Unreachable
from .resources import Dataset, Job, Learner, Market
from .wire import Record

__all__ = ["Client", "Dataset", "FlyballError", "Job", "JobFailed", "Learner", "Market", "Record", "Unreachable"]
