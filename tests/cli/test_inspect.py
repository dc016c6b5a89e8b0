import json
import subprocess
import sys

import torch
from typer.testing import CliRunner
from user_models import EXAMPLES, seeded

from nerode import DFA
from nerode.cli.app import app


def inspect(*arguments):
    """Returns the text and the JSON."""
    results = [
        CliRunner().invoke(app, ["inspect", *map(str, arguments), *more], catch_exceptions=False)
        for more in ([], ["--json"])
    ]
    return results[0].stdout, json.loads(results[1].stdout)


def checkpoint(tmp_path, name):
    torch.save(seeded(EXAMPLES[name][0]).state_dict(), tmp_path / "net.pt")
    return tmp_path / "net.pt"


def test_a_checkpoint_is_described_even_without_an_alphabet(tmp_path):
    text, facts = inspect(checkpoint(tmp_path, "projected"))

    assert facts["contracts"] == ["Scorer", "Traceable", "Recurrent"]
    assert facts["state"] == {"layer0.h": 2, "layer0.c": 6}
    assert "LSTM, 6 units, projected to 2" in text
    assert "--alphabet" in text
    assert facts["assumptions"]
    assert all(assumption in text for assumption in facts["assumptions"])


def test_symbols_are_shown_as_text(tmp_path):
    text, facts = inspect(checkpoint(tmp_path, "gru"), "--alphabet", "[red],:smile:,\x1b")

    assert facts["alphabet"] == ["[red]", ":smile:", "\x1b"]
    assert r"'[red]', ':smile:', '\x1b'" in text


def test_a_bidirectional_network_says_why_it_offers_no_step(tmp_path):
    text, facts = inspect(
        checkpoint(tmp_path, "both_ends"), "--alphabet", "abc", "--readout", "last"
    )

    assert facts["contracts"] == ["Scorer", "Traceable"]
    assert "backwards" in text


def test_a_module_with_no_state_says_why_and_what_to_add(tmp_path):
    (tmp_path / "m.py").write_text(
        "from user_models import EXAMPLES, seeded\nnet = seeded(EXAMPLES['mean'][0])\n"
    )
    text, facts = inspect(f"{tmp_path}/m.py:net", "--alphabet", "abc")

    assert (facts["kind"], facts["contracts"]) == ("module", ["Scorer", "Traceable"])
    assert "def step(self, state, x)" in text
    assert "No state was found" in facts["why_not_recurrent"]
    assert facts["why_not_recurrent"] in text


def test_an_automaton_is_described(tmp_path):
    DFA("ab", [[1, 1], [0, 0], [2, 2]], [0]).save(tmp_path / "a.json")
    text, facts = inspect(tmp_path / "a.json")

    assert (facts["kind"], facts["states"], facts["minimal_states"]) == ("dfa", 3, 2)
    assert "3 (2 when minimized)" in text


def test_a_data_file_is_read_as_training_would_read_it(tmp_path):
    (path := tmp_path / "a.tsv").write_text("a b\tx\nb a\ty\n" * 20)
    code = (
        "import sys; from nerode.cli.app import app; app(sys.argv[1:], standalone_mode=False); "
        "assert '--tokenizer' in sys.argv or 'torch' not in sys.modules"
    )

    def facts(*options):
        command = [sys.executable, "-c", code, "inspect", str(path), "--json", *options]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    assert facts("--task", "transducer")["options"]["format"] == "parallel"
    assert "'chars' (as asked)" in facts("--tokenizer", "chars")["notes"][-1]
