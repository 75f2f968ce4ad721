import pandas as pd

from cosmos_notebook.kernel.inspection import with_summary


def test_a_subclass_of_a_frame_is_summarised():
    class Sales(pd.DataFrame):
        pass

    assert "total: mean 2," in with_summary(Sales({"total": [1, 3]}))
