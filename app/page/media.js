// The Content-Type to send a file with. The server goes by what a file holds, so a wrong ending does no harm.

const BY_ENDING = {
  parquet: "application/vnd.apache.parquet",
  arrow: "application/vnd.apache.arrow.file",
  feather: "application/vnd.apache.arrow.file",
  arrows: "application/vnd.apache.arrow.stream",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};

export const mediaType = (fileName = "") => BY_ENDING[fileName.split(".").pop().toLowerCase()] ?? "text/csv";
