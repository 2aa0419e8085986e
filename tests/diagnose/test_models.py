"""A model needs only its program. Its axes come from the signature."""

from harness.arithmetic.choices import order_choice
from harness.arithmetic.library_orders import TorchSum
from harness.arithmetic.program import Op
from harness.cases.inputs import inputs_of
from harness.diagnose.model import Model
from harness.diagnose.recovery.replay import replay
from tests.diagnose.test_proofs import lab_of
from tests.support import case, needs_avx2, python

ALONG_K = order_choice("Sum along k")


class SumModel(Model):
    def write(self, w, outputs):
        x = self.read(w, "input")
        values = {
            "out": w.sum(ALONG_K, x, "terms", TorchSum(8)),
            "grad": w.exact(Op.SPREAD, self.read(w, "upstream"), x),
        }
        return {name: values[name] for name in outputs}


@needs_avx2
def test_a_model_of_a_program_alone_gets_a_proof():
    one, lab = case("sum", shape=[2, 3, 4, 37], axis=-1), lab_of(sum=lambda x, dim, **_: sum(x.unbind(-1)))

    (finding,) = replay(lab, SumModel(one.call), lab.trial(one.call, inputs_of(one))).proven

    assert finding.sentence == "Sum along k: the candidate adds first to last; the reference adds in torch.sum's order."


def test_a_family_can_import_the_models_while_the_cases_are_loading_it():
    loaded = python("import sys, harness.diagnose.families; print({'harness.cases.case', 'torch'} & set(sys.modules))")

    assert loaded.strip() == "set()"
