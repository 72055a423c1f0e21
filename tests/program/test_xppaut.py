"""The models that come with XPPAUT, and ours, against XPPAUT itself."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import MODELS, ROOT

EXAMPLES = Path("/usr/share/doc/xppaut/examples/ode")
ROWS = 60

pytestmark = pytest.mark.skipif(
    not shutil.which("xppaut") or not EXAMPLES.exists(), reason="XPPAUT and its examples are not installed"
)


def by_xppaut(model):
    """It writes t, the states and the aux quantities, in single precision."""
    Path("output.dat").unlink(missing_ok=True)
    subprocess.run(["xppaut", model, "-silent"], capture_output=True, timeout=60)
    return np.loadtxt("output.dat", ndmin=2) if Path("output.dat").exists() else None


def prepared(file):
    """Step controllers agree only to their tolerance, and `set` and `only` change what XPP writes."""
    text = re.sub(r"\\\r?\n", "", file.read_text(errors="replace"))
    text = re.split(r"(?im)^\s*d(?:one)?\s*$", text)[0]
    Path("m.ode").write_text(
        re.sub(r"(?im)^(set|only) .*", "", text) + "\n@ toler=1e-8,atoler=1e-8,dtmin=1e-14\ndone\n"
    )
    return Path("m.ode")


def expect_agreement(run, model, tolerance=None):
    theirs = by_xppaut(model)[:ROWS]
    ours = run(model, *(["--to", theirs[-1, 0] * (1 + 1e-6)] if len(theirs) == ROWS else []))
    columns = np.array([line.split(",")[1:-2] for line in ours.out.splitlines()[1:]], dtype=float)[:ROWS]
    text = model.read_text().lower()
    if tolerance is None:
        is_same_method = re.search(r"by (euler|rk4|discrete) on", ours.errors)
        # XPP finds an event on a line between steps.
        tolerance = 1e-2 if re.search(r"(?m)^glob", text) else 1e-6 if is_same_method else 2e-3
    # Its noise is not ours.
    compared = slice(1) if re.search(r"(?m)^wiener", text) else slice(None)
    assert columns.shape[1] == theirs.shape[1]
    # Its Gear method now and then writes a row a little late.
    on_time = np.isclose(columns[: len(theirs), 0], theirs[:, 0], 1e-6)
    assert on_time.mean() > 0.9, text
    columns = columns[: len(theirs)][on_time]
    np.testing.assert_allclose(
        columns[:, compared], theirs[on_time][:, compared], tolerance, tolerance, err_msg=text
    )


def test_every_example_agrees_or_is_refused_for_a_listed_feature(run):
    listed = (ROOT / "docs/models.md").read_text().split("## Not supported")[1].split("\n## ")[0]
    solved = 0
    for file in sorted(EXAMPLES.glob("*.ode")):
        outcome = run(file, "--max-steps", 1, "--save", "end", status=None)
        if outcome.status != 2:
            expect_agreement(run, prepared(file))
            solved += 1
            continue
        feature = re.search(r"\.ode:\d+:\d+: .*: (.*) are not supported", outcome.errors)
        if feature:
            assert feature[1].lower() in " ".join(listed.lower().split()), file
        else:
            assert by_xppaut(file) is None, f"XPPAUT reads {file}: {outcome.errors}"
    assert solved >= 70


@pytest.mark.parametrize("file", sorted(MODELS.glob("*.ode")), ids=lambda file: file.stem)
def test_our_models_agree(run, file):
    # XPP takes no blanks in a sum or an event, and no name of over nine letters.
    text = re.sub(
        r"(?m)^(?!#|par|init|aux|global|wiener|@).*", lambda line: line[0].replace(" ", ""), file.read_text()
    )
    text = re.sub(r"[a-z]{10,}", lambda name: name[0][:9], text).replace(" = ", "=").replace("; ", ";")
    # Chaos parts the logistic map's orbits too soon.
    Path("own.ode").write_text(text.replace("r=3.7", "r=3.5").replace("\ndone", "\n@ bound=1e9\ndone"))
    expect_agreement(run, prepared(Path("own.ode")))


ARRAY = "u[0..3]'=0\nu[0..3](0)=a*[j]+1\npar a=2\n"
WEIGHTS = "table w % 6 0 5 a+t^2\ntable c % 6 0 5 mod(t,4)\n"


@pytest.mark.parametrize(
    "text",
    [
        "%[1..3]\nx[j]'=y[j]-x[j-1]\ny[j]'=-x[j]+[j*2]\ninit x[j]=[j]\n%\nx0=sin(t)",
        "x'=sum(1.7,3.7)of(i')^2\ny'=sum(3,1)of(i')\nz'=sum(-1.5,n)of(f(x))\npar n=2\nf(u)=u*i'",
        "x'=shift(a,1)\ny'=shift(a,2)\nz'=shift(x,3)\nf=7\npar a=1\n!d=9\nnumber q=2\npar b=3",
        ARRAY + "x'=1\ny'=shift(u0,mod(x+.01,4))",
        ARRAY + "y[0..3]'=if([j]>0)then(shift(u0,[j]-1))else(9)",
        "x'=1\ny'=0\npar a=3\nglobal 0 t {x=a;y=x+1}",
        "x(t+1)=x/2+t\ny'=x\n@ dt=.5,meth=euler,t0=1,nout=2",
        "x'=y\ny'=-x\ninit x=1\nb x-x'\nbdry (y-y')\n@ fold=x,tor_per=1,s1=x,slo1=0,xp2=y,range=0",
        *(
            ARRAY + WEIGHTS + f"special k={network}\ny[0..1]'=k([j*{step}])"
            for network, step in [
                ("conv(even,4,2,w,u0)", 3),
                ("conv(0,4,2,w,u0)", 3),
                ("conv(periodic,4,2,w,u0)", 3),
                ("mmult(3,2,w,u0)", 1),
                ("sparse(2,3,w,c,u0)", 1),
            ]
        ),
    ],
)
def test_statements_mean_what_they_do_in_xpp(run, text):
    Path("m.ode").write_text(text + "\n@ total=4,bound=1e9\ndone\n")
    expect_agreement(run, Path("m.ode"), 1e-6)
