import numpy as np
import onnx_model
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()
run = onnx_model.load()


class Request(BaseModel):
    window: list[list[float]]


class Response(BaseModel):
    forecast: list[list[float]]


@app.post("/forecast")
async def forecast(request: Request) -> Response:
    return Response.model_construct(forecast=run(np.array([request.window], np.float32))[0].tolist())
