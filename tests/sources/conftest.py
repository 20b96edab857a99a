import pytest


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["one block", "many blocks"])
def _any_block_size(request, monkeypatch):
    """With tiny blocks, whatever can fall on the edge of a block does."""
    if request.param == "many blocks":
        monkeypatch.setattr("polars_regmetrics.sources.content.BLOCK_BYTES", 64)
        monkeypatch.setattr("polars_regmetrics.sources.content.SAMPLE_BYTES", 150)
