"""The saved model in an interpreter that has scikit-learn, but no seedwise."""

import subprocess
import sys
import sysconfig

import pandas as pd
import pytest

from tests.samples import table_for

pytestmark = pytest.mark.usefixtures("small_students")

SERVE = """
import sys
sys.path.append(sys.argv[1])
sys.modules["seedwise"] = None  # Covers an install that is not editable.
import pandas as pd, skops.io

path = "run/model.skops"
model = skops.io.load(path, trusted=skops.io.get_untrusted_types(file=path))
assert type(model).__module__ == "sklearn.pipeline"
table = pd.read_csv("new.csv")
answers = pd.DataFrame({"prediction": model.predict(table)})
if hasattr(model, "predict_proba"):
    answers[[f"p_{label}" for label in model.classes_]] = model.predict_proba(table)
answers.to_csv("served.csv", index=False)
"""


@pytest.mark.parametrize(
    ("target", "options"),
    [
        ("churn", "--threshold 0.2 --positive no"),
        ("churn", "--model xgboost --threshold 0.9"),
        ("tier", "--model lightgbm"),
        ("spend", ""),
        ("churn", "--model linear --strategy ensemble --threshold 0.9"),
        ("spend", "--model boosting --strategy ensemble"),
    ],
)
def test_the_pipeline_gives_predicts_answers_from_the_raw_table(seedwise, target, options):
    table_for(target).to_csv("t.csv", index=False)
    new = table_for(target, seed=1).drop(columns=target).iloc[:, ::-1]
    new.loc[:4, "plan"] = ["?", "None", "never seen", "PRO ", "NA"]
    new.assign(active=new.active.map({True: "TRUE", False: "false"})).to_csv("new.csv", index=False)
    assert seedwise(f"fit t.csv --target {target} --out run -n 2 {options}").code == 0
    assert seedwise("predict run new.csv --out p.csv").code == 0
    # -S skips the .pth file through which this checkout is installed.
    libraries = sysconfig.get_path("purelib")
    subprocess.run([sys.executable, "-I", "-S", "-c", SERVE, libraries], check=True)
    served = pd.read_csv("served.csv")
    pd.testing.assert_frame_equal(served, pd.read_csv("p.csv"))
    if "threshold" in options:
        assert (served.prediction != served.iloc[:, 1:].idxmax(axis=1).str[2:]).any()
