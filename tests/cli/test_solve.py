import markovx as mx


def test_solve_writes_each_state_s_action_and_value(markovx):
    mx.save(mx.examples.forest(), "forest.json")
    status, out, err = markovx("solve", "forest.json", "--digits", 3, "--method", "linear")
    assert (status, out) == (0, "state,action,value\n0,wait,26.244\n1,wait,29.484\n2,wait,33.484\n")
    assert "error bound" in err
    assert "1,cut,1.0" in markovx("solve", "forest.json", "--discount", 0).out


def test_a_missed_tolerance_shows_in_the_exit_status(markovx):
    mx.save(mx.examples.forest(), "forest.npz")
    status, _, err = markovx("solve", "forest.npz", "--tolerance", 1e-30, "--quiet")
    assert (status, err.count("\n")) == (3, 1)
    assert markovx("solve", "forest.npz", "--method", "guess").status == 1


def test_solve_takes_a_process_with_options(markovx):
    grow = mx.Option([0], "wait", [2], name="grow")
    mx.save(mx.examples.forest().with_options([grow], primitives=False), "plan.json")
    status, out, _ = markovx("solve", "plan.json", "--digits", 3)
    assert (status, out) == (0, "state,action,value\n0,grow,26.244\n1,wait,29.484\n2,wait,33.484\n")
    assert "1,cut,1.0" in markovx("solve", "plan.json", "--discount", 0).out


def test_advice_names_the_flags(markovx):
    mx.save(mx.examples.forest(), "forest.npz")
    assert "raise --tolerance." in markovx("solve", "forest.npz", "--tolerance", 1e-30).err
    assert markovx("solve", "forest.npz", "--discount", 1).err.endswith("--discount below 1.\n")
