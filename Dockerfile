# Targets: serve (the default; no torch), train (torch for CPUs), gpu (torch with CUDA; trains and serves).

FROM python:3.14-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 FORECASTD_STORE=/models FORECASTD_HOST=0.0.0.0
ENV FORECASTD_UNPUBLISHED=/unpublished
# A new volume takes its folder's owner, so the trainer can write to it.
RUN useradd --uid 10001 --create-home forecastd && install -d -o forecastd /models /unpublished
WORKDIR /source
COPY constraints.txt .
EXPOSE 8000
ENTRYPOINT ["forecastd"]

FROM base AS train
# PyPI's Linux build of torch brings several gigabytes of CUDA, so take PyTorch's own CPU build.
RUN pip install --constraint constraints.txt --no-deps --index-url https://download.pytorch.org/whl/cpu torch
COPY . .
RUN pip install --constraint constraints.txt ".[train,plot]"
USER 10001
WORKDIR /data
CMD ["demo", "--no-serve"]

FROM base AS gpu
# This build carries its own CUDA libraries; the host supplies only the driver, which GKE mounts here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64
# Otherwise torch compiles some small products with Triton, which needs a C compiler that this image lacks.
ENV TORCH_DISABLE_NATIVE_JIT=1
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
