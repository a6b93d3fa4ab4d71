from markovx.emissions.base import Emissions as Emissions
from markovx.emissions.bernoulli import Bernoulli as Bernoulli
from markovx.emissions.categorical import Categorical as Categorical
from markovx.emissions.gaussian import Gaussian as Gaussian
from markovx.emissions.mixture import GaussianMixture as GaussianMixture
from markovx.emissions.multinomial import Multinomial as Multinomial
from markovx.emissions.poisson import Poisson as Poisson
from markovx.emissions.scores import LogScores as LogScores
