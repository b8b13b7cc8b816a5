# Targets: serve (the default; no torch), train (torch for CPUs), gpu (torch with CUDA; trains and serves).

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 FORECASTD_STORE=/models FORECASTD_HOST=0.0.0.0
# A new volume takes this folder's owner, so the trainer can write to it.
RUN useradd --uid 10001 --create-home forecastd && install -d -o forecastd /models
WORKDIR /source
COPY constraints.txt .
EXPOSE 8000
ENTRYPOINT ["forecastd"]

FROM base AS train
# PyPI's Linux build of torch brings several gigabytes of CUDA, so take PyTorch's own CPU build.
RUN pip install --constraint constraints.txt --no-deps --extra-index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install --constraint constraints.txt ".[train,plot]"
USER 10001
WORKDIR /data
CMD ["demo", "--no-serve"]

FROM base AS gpu
# This build carries its own CUDA libraries; the host supplies only the driver.
RUN pip install --constraint constraints.txt torch
COPY . .
RUN pip install --constraint constraints.txt ".[train,plot]"
USER 10001
WORKDIR /data
CMD ["serve", "--device", "cuda"]

FROM base AS serve
COPY . .
RUN pip install --constraint constraints.txt .
USER 10001
WORKDIR /data
CMD ["serve"]
