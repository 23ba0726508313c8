from .adapter import SB3Agent as SB3Agent
from .off_policy import SAC as SAC
from .off_policy import OffPolicy as OffPolicy
from .on_policy import OnPolicy as OnPolicy
