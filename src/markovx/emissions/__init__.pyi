from markovx.emissions.base import Emissions as Emissions
from markovx.emissions.categorical import Categorical as Categorical
from markovx.emissions.gaussian import Gaussian as Gaussian
from markovx.emissions.scores import LogScores as LogScores
