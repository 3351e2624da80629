package client

const Lanes = lanes
