from .one_step import Row as Row
from .one_step import TDAgent as TDAgent
