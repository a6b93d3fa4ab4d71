from markovx.plot.chains import convergence as convergence
from markovx.plot.chains import diagram as diagram
from markovx.plot.fits import history as history
from markovx.plot.hidden import by_state as by_state
from markovx.plot.hidden import posteriors as posteriors
from markovx.plot.lattices import against_temperature as against_temperature
from markovx.plot.lattices import lattice as lattice
from markovx.plot.trellises import trellis as trellis
