"""The only classes that a model file may name."""

# Each is a `Value` whose constructor accepts a tuple for any list, and nested tuples for any array.
SAVABLE = {
    "Bernoulli": "markovx.emissions.bernoulli:Bernoulli",
    "BirthDeath": "markovx.ctmc.birth_death:BirthDeath",
    "CTMC": "markovx.ctmc.model:CTMC",
    "Categorical": "markovx.emissions.categorical:Categorical",
    "Gaussian": "markovx.emissions.gaussian:Gaussian",
    "GaussianMixture": "markovx.emissions.mixture:GaussianMixture",
    "HMM": "markovx.hmm.model:HMM",
    "Independent": "markovx.emissions.independent:Independent",
    "InhomogeneousChain": "markovx.chain.inhomogeneous:InhomogeneousChain",
    "Ising": "markovx.mrf.ising:Ising",
    "LogScores": "markovx.emissions.scores:LogScores",
    "MDP": "markovx.mdp.model:MDP",
    "MarkovChain": "markovx.chain.model:MarkovChain",
    "Multinomial": "markovx.emissions.multinomial:Multinomial",
    "NGram": "markovx.chain.ngram:NGram",
    "Poisson": "markovx.emissions.poisson:Poisson",
    "Potts": "markovx.mrf.potts:Potts",
    "RandomWalk": "markovx.ctmc.birth_death:RandomWalk",
    "Rate": "markovx.ctmc.rate:Rate",
    "Suffixes": "markovx.emissions.suffixes:Suffixes",
    "Option": "markovx.mdp.option:Option",
    "OptionsMDP": "markovx.mdp.hierarchy:OptionsMDP",
}
