"""Sort lines: nothing combines, so every byte goes through the shuffle and into the output."""

from mapmill import Job

job = Job(input_format="keyvalue", reducers=8)
