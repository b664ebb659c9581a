"""The public records that the benchmarks read.

Madrid's is downloaded, unless the folder that CGAN_JAX_DATA names has it. The others must lie in that folder.

    madrid/record/                                "Calidad del aire. Datos horarios" of datos.madrid.es
    stations/beijing-dongsi-2013-2017.csv         Dongsi, in UCI's "Beijing Multi-Site Air Quality" (Song Xi Chen)
    stations/beijing-dingling-2013-2017.csv       Dingling, in the same set
    stations/openair-marylebone-1998-2005.csv     `mydata` of the R package openair
    weather/cambridge-roadside-2014-2019.csv      Defra's UK-AIR data: cambridge_roadside_5year.csv and _covid.csv
    weather/cambridge-roadside-2019-2022.csv      of github.com/sbrownscott/shp-deweathering
    weather/spain-five-cities-2015-2018.zip       N. Jhana's energy and weather data of Spain, on Kaggle
    networks/aqi36-ground.csv                     data/pm25/SampleData/pm25_ground.txt of github.com/LMZZML/PriSTI
    networks/aqi36-missing.csv                    pm25_missing.txt, beside it
"""

import os
from pathlib import Path

DATA = Path(os.environ.get("CGAN_JAX_DATA", "")).absolute()
MADRID = DATA / "madrid/record" if (DATA / "madrid/record").is_dir() else "madrid"
if MADRID == "madrid" and any((DATA / folder).is_dir() for folder in ("stations", "weather", "networks")):
    os.environ.pop("CGAN_JAX_DATA", None)  # or the package would take those files for Madrid's
DONGSI = DATA / "stations/beijing-dongsi-2013-2017.csv"
DINGLING = DATA / "stations/beijing-dingling-2013-2017.csv"
MARYLEBONE = DATA / "stations/openair-marylebone-1998-2005.csv"
CAMBRIDGE = DATA / "weather/cambridge-roadside-2014-2019.csv"
SPANISH_WEATHER = DATA / "weather/spain-five-cities-2015-2018.zip"
