from typing import Annotated, Literal

import numpy as np
import pytest
from pydantic import Field, model_validator

from mazelab import UsageError
from mazelab.support import Schema


class Inner(Schema):
    size: float = Field(1.0, ge=0, le=2)
    shape: Literal["ball", "cone"] = "ball"

    @model_validator(mode="after")
    def _cones_are_small(self):
        if self.shape == "cone" and self.size > 1:
            raise UsageError("A cone is at most 1.")
        return self


class Outer(Schema):
    count: int = Field(1, ge=1)
    limit: Annotated[int, Field(gt=0)] | None = None
    at: tuple[float, float] = (0, 0)
    inner: Inner = Inner()
    many: dict[str, Inner] = Field(default_factory=dict)


def test_numpy_numbers_and_lists_are_taken():
    given = {"count": np.int64(3), "at": [1, np.float32(2)], "inner": {"size": 2}}
    assert Outer.parse(given) == Outer(count=3, at=(1.0, 2.0), inner=Inner(size=2.0))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"count": True}, "count must be a whole number of at least 1, not True."),
        ({"count": "2"}, "count must be a whole number of at least 1, not '2'."),
        ({"limit": 0}, "limit must be a whole number above 0 or None, not 0."),
        ({"at": [1]}, "at must be a list of 2, each a number, not (1,)."),
        ({"cuont": 1}, "Unknown key 'cuont'. Did you mean 'count'?"),
        ({"inner": 3}, "inner must be a table, not 3."),
        ({"inner": {"size": np.nan}}, "inner.size must be a number from 0 to 2, not nan."),
        ({"inner": {"sise": 1}}, "inner: Unknown key 'sise'. Did you mean 'size'?"),
        ({"many": {"X": {"shape": "bal"}}}, "Unknown many.X.shape 'bal'. Did you mean 'ball'?"),
        ({"inner": {"shape": "cone", "size": 2}}, "inner: A cone is at most 1."),
    ],
)
def test_an_error_names_the_setting_and_what_it_takes(values, message):
    with pytest.raises(UsageError) as error:
        Outer.parse(values)
    assert str(error.value).startswith(message)
