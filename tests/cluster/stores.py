"""Put files on a store and look at them, through its own library and not through mapmill."""

import fsspec
import pytest


def on(*stores):
    return pytest.mark.parametrize("place", stores, indirect=True)


def put(url, content):
    store, path = fsspec.url_to_fs(url)
    data = content.encode() if isinstance(content, str) else content
    if url.startswith("hdfs"):  # Its fsspec side cuts a name at `#`.
        with store.client.create("/" + url.split("/", 3)[3]) as file:
            file.write(data)
    else:
        if not store.async_impl:
            store.makedirs(path.rpartition("/")[0], exist_ok=True)
        store.pipe_file(path, data)
    return url


def contents(url):
    """{path below the folder: bytes}, hidden files too."""
    store, path = fsspec.url_to_fs(str(url))
    store.invalidate_cache()
    read = (lambda name: store.client.read(name).read()) if store.protocol == "hdfs" else store.cat_file
    return {name.removeprefix(f"{path}/"): read(name) for name in store.find(path)}


def pending_uploads(url):
    """The keys below an S3 folder that have an unfinished multipart upload."""
    store, path = fsspec.url_to_fs(url)
    bucket, _, prefix = path.partition("/")
    keys = [upload["Key"].lstrip("/") for upload in store.list_multipart_uploads(bucket)]
    return sorted(key.removeprefix(f"{prefix}/") for key in keys if key.startswith(f"{prefix}/"))


def litter(place):
    """Files that are neither input nor output."""
    return [name for name in contents(place) if not name.startswith(("in/", "out/", "steps/step-"))]
