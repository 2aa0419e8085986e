"""A model needs only its axes and its program, and need not see its tensors as (samples, classes)."""

from typing import ClassVar

import numpy as np

from harness.arithmetic.choices import order_choice
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.program import Op
from harness.cases.inputs import inputs_of
from harness.diagnose.locate import places
from harness.diagnose.model import Model
from harness.diagnose.recovery.replay import replay
from tests.diagnose.test_proofs import lab_of
from tests.support import case, needs_avx2, python

ALONG_K = order_choice("Sum along k")


class SumModel(Model):
    AXES: ClassVar = {"input": ("m", "n", "k"), "out": ("m", "n")}

    def write(self, w, outputs):
        x = self.read(w, "input")
        values = {"out": w.sum(ALONG_K, x, "k", TorchSum(8)), "grad": w.exact(Op.SPREAD, self.read(w, "upstream"), x)}
        return {name: values[name] for name in outputs}


@needs_avx2
def test_a_model_of_axes_and_a_program_alone_gets_a_proof():
    one, lab = case("sum", shape=[2, 3, 4, 37], axis=-1), lab_of(sum=lambda x, dim, **_: sum(x.unbind(-1)))

    (finding,) = replay(lab, SumModel(one.call), lab.trial(one.call, inputs_of(one))).proven

    assert finding.sentence == "Sum along k: the candidate adds first to last; the reference adds in torch.sum's order."


def test_a_place_is_told_along_every_axis():
    one, touched = case("sum", shape=[3, 4, 37], axis=-1), np.zeros((3, 4, 1), bool)
    touched[1, 2:] = True

    assert places(SumModel(one.call), inputs_of(one), touched) == "row 1 of 3 and n indices 2 to 3 of 4"


def test_a_family_can_import_the_models_while_the_cases_are_loading_it():
    loaded = python("import sys, harness.diagnose.families; print({'harness.cases.case', 'torch'} & set(sys.modules))")

    assert loaded.strip() == "set()"
