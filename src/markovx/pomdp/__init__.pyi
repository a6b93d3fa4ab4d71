from markovx.pomdp.network import MLP as MLP
from markovx.pomdp.network import Network as Network
from markovx.pomdp.results import Decision as Decision
from markovx.pomdp.results import History as History
from markovx.pomdp.results import Returns as Returns
from markovx.pomdp.results import Solution as Solution
from markovx.pomdp.simulator import Simulator as Simulator
