from . import simd as simd
from . import store as store
from . import ties as ties
from .index import Index as Index
