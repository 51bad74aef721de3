"""python -m mapmill run FILE.py FOLDER -"""

import gc
import pathlib
import runpy
import sys

gc.disable()  # Or it would walk the growing dict again and again.
sys.stdout.reconfigure(encoding="utf-8", newline="")
sys.stdout.writelines(runpy.run_path(sys.argv[2])["job"].lines(pathlib.Path(sys.argv[3])))
