"""Skip what an old release of another library cannot do, for `make test-oldest`."""

from importlib.metadata import version

import pytest
from packaging.version import Version


def is_older(package, release):
    return Version(version(package)) < Version(release)


def needs(package, release, reason):
    return pytest.mark.skipif(is_older(package, release), reason=reason)


needs_stored_models = needs("scikit-learn", "1.9", "the stored models were fitted by this release")
