import pytest


@pytest.fixture(params=["default git", pytest.param("new git", marks=pytest.mark.full)])
def each_git(request):
    if request.param == "new git":
        request.getfixturevalue("new_git")
    return request.param
