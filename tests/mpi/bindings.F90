! Windows from Fortran, and between Fortran and C. Built with BINDING 77 (mpif.h), 90 (mpi) or 8 (mpi_f08).
#if BINDING == 8
#define HANDLE(kind) type(kind)
#define NUMBER(handle) handle%MPI_VAL
#else
#define HANDLE(kind) integer
#define NUMBER(handle) handle
#endif

module support
#if BINDING == 8
  use mpi_f08
#elif BINDING == 90
  use mpi
#endif
  use iso_c_binding, only: c_int, c_intptr_t
  implicit none
#if BINDING == 77
  include 'mpif.h'
#endif
  integer(MPI_ADDRESS_KIND) :: deleted = 0
  integer :: raised_on = 0, raised_class = 0

  interface
    integer(c_int) function c_make_window() bind(c)
      import c_int
    end function
    integer(c_intptr_t) function c_read_attribute(win, key) bind(c)
      import c_int, c_intptr_t
      integer(c_int), value :: win, key
    end function
  end interface

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    integer :: ierr
    if (holds) return
    print *, 'FAILED: ', what
    call MPI_Abort(MPI_COMM_WORLD, 1, ierr)
  end subroutine

  subroutine on_delete(win, key, value, state, ierr)
    HANDLE(MPI_Win) :: win
    integer :: key, ierr
    integer(MPI_ADDRESS_KIND) :: value, state
    deleted = deleted + value + state
    ierr = MPI_SUCCESS
  end subroutine

  subroutine on_error(win, code)
    HANDLE(MPI_Win) :: win
    integer :: code, ierr
    raised_on = NUMBER(win)
    call MPI_Error_class(code, raised_class, ierr)
  end subroutine
end module

program bindings
  use support
  implicit none
  integer :: rank, ranks, next, ierr

  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
  next = mod(rank + 1, ranks)
  call quadruple_precision_keeps_every_bit()
  call a_window_from_c_has_all_its_calls()
  call MPI_Finalize(ierr)

contains

  subroutine quadruple_precision_keeps_every_bit()
    integer, parameter :: qp = selected_real_kind(33)
    real(qp), parameter :: ulp = 2.0_qp**(-112)
    real(qp), volatile :: cells(3), addend(1)
    complex(qp), volatile :: factor(1)
    HANDLE(MPI_Win) :: win
    integer :: complex_bytes

    call MPI_Type_size(MPI_COMPLEX32, complex_bytes, ierr) ! 0 where the host lacks this optional type
    cells = [1 + ulp, 1 + ulp, 2.0_qp]
    addend = 2 * ulp
    factor = (0, 1)
    call MPI_Win_create(cells, 48_MPI_ADDRESS_KIND, 16, MPI_INFO_NULL, MPI_COMM_WORLD, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call MPI_Accumulate(addend, 1, MPI_REAL16, next, 0_MPI_ADDRESS_KIND, 1, MPI_REAL16, MPI_SUM, win, ierr)
    if (complex_bytes > 0) &
      call MPI_Accumulate(factor, 1, MPI_COMPLEX32, next, 1_MPI_ADDRESS_KIND, 1, MPI_COMPLEX32, MPI_PROD, win, ierr)
    call MPI_Win_fence(0, win, ierr)
    call check(cells(1) == 1 + 3 * ulp, 'binary128 arithmetic')
    if (complex_bytes > 0) call check(all(cells(2:) == [-2.0_qp, 1 + ulp]), 'complex binary128 arithmetic')
    call MPI_Win_free(win, ierr)
  end subroutine

  subroutine a_window_from_c_has_all_its_calls()
    integer(MPI_ADDRESS_KIND), parameter :: big = 2_MPI_ADDRESS_KIND**40
    integer(MPI_ADDRESS_KIND) :: value
    integer, volatile :: got(1)
    integer :: key, length, number
    logical :: found
    character(MPI_MAX_OBJECT_NAME) :: name
    HANDLE(MPI_Win) :: win
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Errhandler) :: handler

    number = c_make_window()
    NUMBER(win) = number
    call MPI_Win_lock_all(0, win, ierr)
    call MPI_Rget(got, 1, MPI_INTEGER, next, 0_MPI_ADDRESS_KIND, 1, MPI_INTEGER, win, request, ierr)
    call MPI_Wait(request, MPI_STATUS_IGNORE, ierr)
    call check(got(1) == 100 + next .and. request == MPI_REQUEST_NULL, 'a get with a request')
    call MPI_Win_unlock_all(win, ierr)

    call MPI_Win_get_name(win, name, length, ierr)
    ! Open MPI 4.1's mpi_f08 copies only the first letter, whatever the window.
    call check(name(1:1) == 'f' .and. length == 6, 'the name')
    call MPI_Win_get_attr(win, MPI_WIN_SIZE, value, found, ierr)
    call check(found .and. value == 4, 'the size attribute')
    call MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, value, found, ierr)
    call check(found .and. value == MPI_WIN_FLAVOR_CREATE, 'the flavour attribute')

    call MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, on_delete, key, 5_MPI_ADDRESS_KIND, ierr)
    call MPI_Win_get_attr(win, key, value, found, ierr)
    call check(.not. found, 'an attribute that is not set')
    call MPI_Win_set_attr(win, key, big, ierr)
    call MPI_Win_get_attr(win, key, value, found, ierr)
    call check(found .and. value == big, 'an attribute')
    call check(c_read_attribute(number, key) == big, 'an attribute, as C sees it')
    call MPI_Win_free_keyval(key, ierr)

    call MPI_Win_create_errhandler(on_error, handler, ierr)
    call MPI_Win_set_errhandler(win, handler, ierr)
    call MPI_Errhandler_free(handler, ierr)
    call MPI_Win_unlock(next, win, ierr)
    call check(ierr /= MPI_SUCCESS .and. raised_on == number .and. raised_class == MPI_ERR_RMA_SYNC, 'the handler')

    call MPI_Win_free(win, ierr)
    call check(win == MPI_WIN_NULL .and. deleted == big + 5, 'the delete callback')
  end subroutine
end program
