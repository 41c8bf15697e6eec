"""The catalogue's functions of one result, each as its output."""

from ulpcheck.functions import FUNCTIONS

OUTPUTS = {name: function.outputs[0] for name, function in FUNCTIONS.items() if len(function.outputs) == 1}
