from .frames import by_person as by_person
from .frames import exclusions as exclusions
from .frames import present as present
from .frames import selected_times as selected_times
from .frames import signals as signals
from .ranking import QualityTable as QualityTable
from .ranking import quality as quality
from .ranking import screen as screen
