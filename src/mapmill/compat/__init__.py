"""Jobs written for Hadoop Streaming and mrjob, as ordinary mapmill jobs."""
