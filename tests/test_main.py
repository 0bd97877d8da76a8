import pytest
from matplotlib.image import imread

from fastgsa.__main__ import main


def test_demo_prints_the_interval_and_the_layers_and_saves_a_figure(tmp_path, capsys):
    main(["demo", "--figure", str(tmp_path / "demo.png")])
    printed = capsys.readouterr().out
    assert "95% interval" in printed
    assert "relu2" in printed
    assert imread(tmp_path / "demo.png").std() > 0


def test_info_names_each_kernels_back_end(capsys):
    main(["info"])
    (line,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith("welford")]
    assert line.split()[1:] == ["numba", "Triton"]


def test_a_command_is_needed():
    with pytest.raises(SystemExit, match="2"):
        main([])
