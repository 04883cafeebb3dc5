"""Exact nearest neighbours. These names load numba, and so wait until they are used."""

lazy from montecarlo.neighbours import simd as simd
lazy from montecarlo.neighbours import store as store
lazy from montecarlo.neighbours import ties as ties
lazy from montecarlo.neighbours.index import Index as Index
